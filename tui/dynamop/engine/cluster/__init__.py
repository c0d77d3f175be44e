"""Jobs on a Dask cluster. The client holds the job, and each task is the ordinary runner over a share of it."""
