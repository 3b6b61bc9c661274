"""The command line: its flags, its Spark session and its three jobs."""
