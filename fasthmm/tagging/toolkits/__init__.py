"""The tagger inside other toolkits. Each file needs its toolkit to be installed."""
