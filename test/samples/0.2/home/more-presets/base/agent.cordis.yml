- id: persona
  name: "@deepseek-ai/dsh-persona"
  config: { text: You are brief., includeRuntimeContext: false }
- name: tool-todo
