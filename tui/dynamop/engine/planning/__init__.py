"""From a spec to a plan: inputs, steps and outputs, each with its guards."""
