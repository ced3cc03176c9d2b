"""One offline HTML page about a model."""
