# Turns an array of samples into "median (least..most)".
def hundredths: . * 100 | round / 100;
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def figure: "\(median | hundredths) (\(min | hundredths)..\(max | hundredths))";
