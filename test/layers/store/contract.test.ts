import { describe } from "@effect/vitest"
import * as Layer from "effect/Layer"
import * as JsonlStore from "../../../src/layers/store/JsonlStore.js"
import * as MemoryStore from "../../../src/layers/store/MemoryStore.js"
import { tempFolder } from "../../support/files.js"
import { sessionStoreContract } from "./contract.js"

describe("in memory", () => sessionStoreContract(MemoryStore.layer))
describe("on disk", () => sessionStoreContract(Layer.suspend(() => JsonlStore.layer(tempFolder()))))
