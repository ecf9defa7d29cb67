"""URNs, typed aspects and the batch schema that everything else exchanges."""
