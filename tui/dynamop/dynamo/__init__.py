"""Everything that talks to DynamoDB."""
