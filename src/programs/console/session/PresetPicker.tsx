import type { ReactNode } from "react"
import { useResource } from "../state/requests.js"
import { Icon } from "../ui/Icon.js"
import { Trouble } from "../ui/parts.js"

interface PresetPickerProps {
  readonly chosen: string
  readonly choose: (preset: string) => void
}

export const PresetPicker = ({ chosen, choose }: PresetPickerProps): ReactNode => {
  const { value: presets, problem } = useResource((api) => api.host.presets())
  return (
    <section className="stack" aria-label="Preset">
      <div>
        <h2>Choose a preset</h2>
        <p className="muted">It gives the agent its tools and prompt. You can change it until the first message.</p>
      </div>
      <Trouble problem={problem} />
      <div className="presets">
        {presets?.map(({ id, name = id, description, broken }) => (
          <button
            key={id}
            className="preset"
            aria-pressed={id === chosen}
            disabled={broken !== undefined}
            onClick={() => choose(id)}
          >
            <strong>
              {name} {id === chosen && <Icon name="check" />}
            </strong>
            <span>{broken === undefined ? description : `Broken: ${broken} Run bridle presets check ${id}.`}</span>
          </button>
        ))}
      </div>
    </section>
  )
}
