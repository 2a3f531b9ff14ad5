"""What users read: a step's report and warnings, a diagnosis, and a run's history."""
