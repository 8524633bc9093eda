// What the HTTP API answers, as far as the page reads it. docs/protocol.md has the meanings.

interface Spec {
  state: string[];
  action: string[];
  angles: string[];
  dt: number | null;
  history: number | "auto";
  features: number;
}

interface ModelEvent {
  id: number;
  kind: string;
  sample: number;
  onset: number;
  time: number | null;
  body: number;
  body_name: string | null;
  channel: string | null;
  gain: number | null;
  summary: string;
}

interface RobotBody {
  number: number;
  name: string | null;
  samples: number;
  last_current: number;
}

interface Description {
  name: string;
  generation: string;
  spec: Spec;
  samples: number;
  observed: number;
  samples_per_second: number;
  idle_seconds: number;
  streams: number;
  learning: boolean;
  moving: boolean;
  skill: number;
  horizon_skill: Record<string, number | null>;
  error: Record<string, number>;
  excitation: Record<string, number>;
  missing: Record<string, number>;
  history_used: number;
  features_replaced: number;
  features_archived: number;
  body: number;
  body_name: string | null;
  last_event: ModelEvent | null;
  refused: number;
  last_refusal: string | null;
  last_refusal_seconds: number | null;
  storage_error: string | null;
}

interface Listing {
  models: Description[];
  damaged: { name: string; path: string; reason: string }[];
  loading?: string[];
}

interface Feature {
  parent: number | null;
  age: number;
  utility: number;
  weights: Record<string, number>;
}

type Values = (number | null)[];

interface Trace {
  observed: number;
  sample: number[];
  time: number[];
  source: string[];
  channels: Record<string, { measured: Values; before?: Values; predicted?: Values; std?: Values }>;
  readings: {
    sample: number[];
    learned: number[];
    time: number[];
    skill: Values;
    normalised_error: number[];
    body: number[];
    features_replaced: number[];
  };
  latest: { state: Values; action: number[] } | null;
}

// The part of plotly.js that the page calls.

interface PlotlyElement extends HTMLElement {
  on(event: "plotly_relayout", listener: (change: Record<string, number>) => void): void;
}

declare const Plotly: {
  react(plot: HTMLElement, data: object[], layout: object, config: object): Promise<PlotlyElement>;
  purge(plot: HTMLElement): void;
};
