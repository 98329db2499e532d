export { claudeCode, type ClaudeCodeConfig, codex, type CodexConfig, skills, usual } from "./plugins.js"
export { layer as layerRunner } from "./runner/lazyRunner.js"
