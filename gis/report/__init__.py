"""The report on a result of Align, for somebody who was not there."""
