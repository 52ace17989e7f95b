"""What the formats of records share: a record has a text among its fields."""
