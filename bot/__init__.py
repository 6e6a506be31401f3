"""The front ends: Telegram, the web page and the HTTP API. No torch."""
