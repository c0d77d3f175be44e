"""What a job keeps on disk, and how it is started, followed and resumed."""
