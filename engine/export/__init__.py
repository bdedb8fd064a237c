"""The corrected model, as something that runs without ltui."""
