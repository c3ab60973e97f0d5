// Usage: generate CARD OUTPUT ANALYSIS...
// Makes Main:numberOfEvents Pythia 8 events and analyses them with Rivet.
#include <iostream>
#include <memory>
#include <vector>

#include "Pythia8/Pythia.h"
#include "Pythia8Plugins/HepMC3.h"
#include "Rivet/AnalysisHandler.hh"

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: generate CARD OUTPUT ANALYSIS...\n";
    return 2;
  }
  Pythia8::Pythia pythia("", false);  // its settings are found through PYTHIA8DATA
  if (!pythia.readFile(argv[1]) || !pythia.init()) return 1;

  Rivet::AnalysisHandler rivet;
  rivet.addAnalyses(std::vector<std::string>(argv + 3, argv + argc));
  HepMC3::Pythia8ToHepMC3 converter;
  converter.set_print_inconsistency(false);
  const auto info = std::make_shared<HepMC3::GenRunInfo>();
  info->set_weight_names({"Default"});

  const int wanted = pythia.mode("Main:numberOfEvents");
  for (int made = 0, failed = 0; made < wanted;) {
    if (pythia.next()) {
      HepMC3::GenEvent event(info);
      converter.fill_next_event(pythia, &event);
      rivet.analyze(event);
      ++made;
    } else if (++failed > wanted) {
      std::cerr << "Pythia fails on most events at these parameters\n";
      return 1;
    }
  }
  rivet.finalize();
  rivet.writeData(argv[2]);
}
