"""A sweep's report. It holds no test score, but for the winner on fresh seeds."""
