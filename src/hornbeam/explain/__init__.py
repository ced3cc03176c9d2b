"""Why a model is as it is."""
