import * as Effect from "effect/Effect"
import type { NetworkMode } from "../../services/Permissions.js"
import type { SandboxStatus } from "../../services/Shell.js"
import { oneLine } from "../shared/text/clip.js"
import { isolation } from "./bubblewrap.js"
import { findProgram, outputOf } from "./programs.js"
import { seatbeltOptions } from "./seatbelt.js"

export type Unusable = Extract<SandboxStatus, { usable: false }>

export interface Backend {
  readonly name: "bubblewrap" | "sandbox-exec"
  readonly program: string
}

const unusable = (problem: string, remedy: string): Unusable => ({ usable: false, problem, remedy })

const install =
  "Install it with `sudo apt install bubblewrap` (Debian, Ubuntu), `sudo dnf install bubblewrap` (Fedora) " +
  "or `sudo pacman -S bubblewrap` (Arch)."

const allowNamespaces =
  "It needs user namespaces. On Ubuntu 24.04 or later: `sudo apt install apparmor-profiles`, then " +
  "`sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/` and " +
  "`sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`. In a container, the runtime must allow namespaces and mounts."

export const findBackend = (writable: ReadonlyArray<string>): Effect.Effect<Backend, Unusable> =>
  Effect.suspend((): Effect.Effect<Backend, Unusable> => {
    if (process.platform === "darwin") return Effect.succeed({ name: "sandbox-exec", program: "/usr/bin/sandbox-exec" })
    if (process.platform !== "linux") {
      return Effect.fail(unusable(`Bridle has no sandbox for ${process.platform}.`, "On Windows, run it under WSL 2."))
    }
    const program = findProgram("bwrap", writable)
    return program === undefined
      ? Effect.fail(unusable("bubblewrap (bwrap) is not installed, or not on the PATH.", install))
      : Effect.succeed({ name: "bubblewrap", program })
  })

/** Runs an empty command with the kinds of namespace, mount and rule that a real one gets. */
export const tryBackend = ({ name, program }: Backend, network: NetworkMode): Effect.Effect<void, Unusable> => {
  const zones = [
    { path: "/private/tmp", access: "hidden" },
    { path: "/private/tmp/workspace", access: "write" }
  ] as const
  const [options, remedy] =
    name === "bubblewrap"
      ? [[...isolation(network), "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"], allowNamespaces]
      : [seatbeltOptions({ zones, network }), "It cannot start inside another sandbox."]
  return Effect.mapBoth(outputOf(program, [...options, "--", "/bin/sh", "-c", ":"]), {
    onSuccess: () => undefined,
    onFailure: (complaint) => unusable(`${name} is installed but does not work: ${oneLine(complaint, 300)}.`, remedy)
  })
}
