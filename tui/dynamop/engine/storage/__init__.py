"""What dynamop keeps on disk: settings, and each job's folder with its checkpoint and journals."""
