"""What a request may ask for. docs/serving.md states each of these."""

MAX_BODY_BYTES = 2**20
MAX_UPLOAD_SECONDS = 30
MAX_MESSAGES = 1000
MAX_CHOICES = 16
MAX_STOPS = 16
MAX_QUEUE = 256  # the default of --max-queue
