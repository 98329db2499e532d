# The seven cordis_* tools, their guide for the model, and /plugins.
- id: tool-cordis
  name: tool-cordis
