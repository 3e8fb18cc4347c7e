"""From a store's rows to padded batches."""
