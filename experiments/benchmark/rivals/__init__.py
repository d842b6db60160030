"""What uijax is compared with. Nothing here imports it."""
