"""Words as the tagger knows them: spellings, the vocabulary, tokens and sentences."""
