export {
  type Any,
  type CapturedFromHost,
  type HostNeedsOf,
  type Isolated,
  make,
  type Metadata,
  type NeedsOf,
  type Part,
  type Preset,
  type ProvidedBy,
  type SessionNeedsOf
} from "../services/Preset.js"
export { toResolved } from "../services/Presets.js"
