"""The papers' tables and figures, as study files."""
