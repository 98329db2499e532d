model: openai-compatible/scripted
baseUrl: https://models.example.com/v1
models:
  ollama/small:
    baseUrl: https://ollama.example.com
    contextWindow: 32768
    images: false
    stallSeconds: 60
    providerOptions: { temperature: 0 }
preset: writer
presetRoots: [./more-presets]
permission: ci
sandbox: workspace-write
approval: ask
network: "off"
permissionPresets:
  ci: { sandbox: workspace-write, approval: never, description: Asks nobody. }
rules: { allow: ["mcp__docs__*"], ask: ["Edit(*.lock)"], deny: ["bash(git push*)"] }
hooks: [claude-code, codex]
mcpConfig: [./mcp.json]
pluginDirs: [./plugin]
passEnv: { hooks: [SLACK_TOKEN], shell: [NPM_TOKEN] }
writable: [.git]
hide: [.env]
workspaces: [../workspace]
plugins: [{ name: commands, disabled: true }]
limits: { maxSteps: 200 }
webhooks:
  concurrency: 2
  maxQueued: 100
  retentionDays: 36500
  sources:
    - { kind: github, path: /github, secretEnv: GITHUB_HOOK }
    - { kind: standard, name: billing, path: /hooks/billing, secretFile: [./billing.secret] }
  rules:
    - id: triage
      kind: github
      source: github
      bots: false
      when: { event: issues, action: [opened], issue.author_association: [OWNER, MEMBER] }
      session:
        workspace: ../workspace
        preset: base
        model: openai-compatible/scripted
        permission: read-only
        network: "off"
        rules: { deny: [bash] }
        title: "Issue {{issue.number}}"
        prompt: "Triage this issue: {{issue.title}}"
    - module: ./rule.mjs
