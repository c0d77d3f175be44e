"""Jobs on a Dask cluster. The client holds the job, and a task is the ordinary runner over a share."""
