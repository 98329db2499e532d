import type { CommandInfo } from "../../../services/Command.js"

/** The description of these commands wherever no chat has put its own in their place. Lists leave them out. */
export const chatOnly = "Works only in the terminal chat."

export const clearInfo: CommandInfo = { name: "clear", description: "Start a new session with the same settings." }

export const exitInfo: CommandInfo = { name: "exit", description: "Leave the chat." }
