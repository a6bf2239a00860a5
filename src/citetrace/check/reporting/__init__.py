"""`report` and `diff`: rates over stored results, and the gate between two runs. No model is needed."""
