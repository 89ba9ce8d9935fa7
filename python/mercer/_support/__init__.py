"""What the estimators and functions are built from. Pickles name the modules of the estimators, so those stay above."""
