"""Tables, facts and notes as documents, and figures as plots. Nothing here knows any model."""
