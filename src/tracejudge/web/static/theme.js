// A classic script that blocks rendering, so that a chosen theme never flashes the other first.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
