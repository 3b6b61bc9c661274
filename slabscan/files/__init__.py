"""Reading the job's input and writing its outputs, on any file system that Spark knows."""
