"""Practice runs: recording, replay, and what they say of the trainee."""
