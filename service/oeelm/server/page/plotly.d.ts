// The part of plotly.js that the page calls.

declare const Plotly: {
  react(plot: HTMLElement, data: object[], layout: object, config: object): Promise<unknown>;
  purge(plot: HTMLElement): void;
};
