"""The only code that knows Redis keys. docs/redis.md describes the layout."""
