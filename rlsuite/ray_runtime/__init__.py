"""Starting Ray, checking a cluster, and every use of Ray's private API."""
