"""Tables, summaries and progress, for a terminal or a notebook. Users' text stays text."""
