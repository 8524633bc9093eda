"""What a server measures of its models, for Prometheus and the live page."""
