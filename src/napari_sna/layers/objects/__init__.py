"""The Labels layer of a `segment_objects` result: its filters, edits and measurements."""
