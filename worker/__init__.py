"""The job contract, the Celery task that writes poems, and their store in Redis."""
