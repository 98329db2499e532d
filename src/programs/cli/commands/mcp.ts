import { extensionFlags, hostFlags, jsonFlag, placeFlags, presetRootFlags, trustFlags } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

const { mcpConfig, pluginDirs } = extensionFlags
const flags = { mcpConfig, pluginDirs, preset: hostFlags.preset, ...presetRootFlags, ...trustFlags, ...placeFlags }

export const mcp: CliCommand = group({
  name: "mcp",
  summary: "List MCP servers, and log in to them.",
  commands: [
    command({
      name: "list",
      summary: "Show which servers would load, from where, and what is wrong. It starts none.",
      flags: { json: jsonFlag, ...flags },
      load: async () => (await import("../mcp/list.js")).list
    }),
    command({
      name: "login",
      summary: "Log in to an HTTP server with OAuth.",
      flags: { noBrowser: switchFlag("no-browser", "Only print the address to open."), ...flags },
      arguments: ["server"],
      load: async () => (await import("../mcp/login.js")).login
    }),
    command({
      name: "logout",
      summary: "Forget a server's tokens.",
      flags,
      arguments: ["server"],
      load: async () => (await import("../mcp/login.js")).logout
    })
  ]
})
