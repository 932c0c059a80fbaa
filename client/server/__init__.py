"""The HTTP server: OpenAI's chat completions, answered by a trained model."""
