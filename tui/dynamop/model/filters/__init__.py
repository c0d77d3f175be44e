"""The filter language: its tree, parser, evaluator and DynamoDB expressions."""
