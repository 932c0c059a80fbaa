"""The paper's GRUs, whose decoder sees the context through one vector."""
