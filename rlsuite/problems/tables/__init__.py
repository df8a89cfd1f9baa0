"""Tables as people save them: any separator, title rows, and numbers in either convention."""
