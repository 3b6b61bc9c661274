"""The formats that Spark cannot read. A library reads each into Arrow batches."""
