"""What a job is asked to do: specs, their flags, addresses and secrets."""
