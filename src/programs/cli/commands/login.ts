import { hostFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

export const login: Command = command({
  name: "login",
  summary: "Store a provider's key, typed or from standard input.",
  flags: {
    remove: switchFlag("remove", "Remove the stored key."),
    baseUrl: hostFlags.baseUrl,
    profile: hostFlags.profile
  },
  rest: "provider",
  load: async () => (await import("../login/login.js")).login
})
