import type { CommandInfo } from "../../../services/Command.js"

export const clearInfo: CommandInfo = { name: "clear", description: "Start a new session with the same settings." }

export const exitInfo: CommandInfo = { name: "exit", description: "Leave the chat." }
