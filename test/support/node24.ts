import * as path from "node:path"
import { projectRoot } from "./files.js"
import { systemProgram } from "./systemProgram.js"

const install = "micromamba create -y -p node_modules/.cache/node24 -c conda-forge nodejs=24.16.0"

/** A Node of at least version 22, for a tool that needs one: this one, or the one that `.ci/run` keeps off the PATH. */
export const newerNode = () =>
  Number.parseInt(process.versions.node) >= 22
    ? process.execPath
    : systemProgram("node24/bin/node", install, [path.join(projectRoot, "node_modules/.cache")])
