- id: persona
  name: persona
  config:
    text: !!js "`You write for ${process.env.SAMPLE_TEAM ?? 'the team'}.`"
    includeRuntimeContext: false
- name: ./publish.mjs
  config: { channel: stable }
  inject: [Notices]
- name: cordis:group
  isolate: { compaction: true }
  config:
    - name: command-compact
    - name: compaction-basic
- name: plan-mode
- name: tool-fs
- name: checkpoints
- name: tool-ask-user
- name: skill-filesystem
- name: tool-skill
- name: hooks-skills
- name: tool-cordis
- name: tool-subagent
  config: { provider: spawn }
- name: hooks-claude-code
  config:
    hooks: { PreToolUse: [{ matcher: publish, hooks: [{ type: command, command: "true" }] }] }
- name: tool-bash
  disabled: !!js process.platform !== 'none'
