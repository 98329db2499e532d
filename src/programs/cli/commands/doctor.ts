import { hostFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"

const { model, baseUrl, preset, presetRoots, trustWorkspace, cwd, profile } = hostFlags

export const doctor: Command = command({
  name: "doctor",
  summary: "Check the installation and the profile.",
  flags: { model, baseUrl, preset, presetRoots, trustWorkspace, cwd, profile },
  load: async () => (await import("../doctor.js")).doctor
})
