"""A large model as the writer, behind the checker. Only `endpoint` imports `openai`."""
